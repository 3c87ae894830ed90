import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.average_precision import ap50, precision_recall
from polar_vehicle_detection.io.tables.boxes import BoxTable


def box(place, height=30):
    return [100 * place, 0, 100 * place + 40, height]


def ap(truth, found, scores=None):
    scores = np.linspace(0.9, 0.1, len(found)) if scores is None else scores
    return ap50([np.array(truth)], [np.array(found)], [np.array(scores)])


def test_the_area_under_the_interpolated_curve():
    # Hit, miss, miss, hit, hit of four: precision 1 to recall 1/4, then 3/5 to recall 3/4.
    found = [box(place) for place in (0, 8, 9, 1, 2)]
    assert ap([box(place) for place in range(4)], found) == pytest.approx(1 / 4 + 3 / 5 / 2)


def test_a_second_box_on_one_vehicle_is_false():
    assert ap([box(0), box(1)], [box(0), box(0), box(1)]) == pytest.approx(1 / 2 + 2 / 3 / 2)


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ([box(0), box(1, 19.9)], [box(0)], 1),  # a small vehicle need not be found
        ([box(0), box(1, 20)], [box(0)], 0.5),
        ([box(0)], [box(1, 19.9), box(0)], 1),  # a small false box does not count
        ([box(0)], [box(1, 20), box(0)], 0.5),
        ([box(0, 22)], [box(0, 18)], 1),  # a small box can find a vehicle
        ([box(0), box(1, 18)], [box(1, 22), box(0)], 1),  # a box on a small vehicle is not false
        ([box(0, 40)], [box(0, 20)], 1),  # IoU 0.5 matches
        ([box(0, 41)], [box(0, 20)], 0),
        ([box(0)], [], 0),
    ],
)
def test_the_rules_of_height_and_overlap(truth, found, expected):
    assert ap(truth, found) == pytest.approx(expected)


def test_the_order_of_equal_scores_does_not_matter():
    assert ap([box(0)], [box(0), box(1)], [1, 1]) == ap([box(1)], [box(0), box(1)], [1, 1]) == 0.5


def test_boxes_on_ignored_truth_do_not_count():
    truth = BoxTable.of(
        [0, 0, 0], [box(0), box(1), [200, 0, 500, 99]], ignored=[0, 1, 0], region=[0, 0, 1]
    )
    found = BoxTable.of([0] * 4, [box(1), box(2), box(3), box(0)], scores=[4, 3, 2, 1])
    assert precision_recall([(truth, found)]).average_precision == 1


def test_truth_without_vehicles_has_no_score():
    with pytest.raises(InputError, match="no vehicle"):
        ap([], [box(0)])


def test_it_agrees_with_cocos_own_summary():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 300, (400, 2))
    true = np.c_[corners, random.uniform(25, 60, (400, 2))]
    found = np.c_[corners + random.normal(0, 8, (400, 2)), true[:, 2:]]
    frames, scores = np.arange(400) % 40, random.random(400)

    def coco(boxes):
        made = COCO()
        rows = [
            {"id": n + 1, "image_id": frames[n], "category_id": 1, "bbox": list(boxes[n])}
            | {"area": 1000, "iscrowd": 0, "score": scores[n]}
            for n in range(400)
        ]
        made.dataset = {
            "images": [{"id": n} for n in range(40)],
            "categories": [{"id": 1}],
            "annotations": rows,
        }
        made.createIndex()
        return made

    peer = COCOeval(coco(true), coco(found), "bbox")
    peer.params.iouThrs, peer.params.recThrs = np.array([0.5]), np.linspace(0, 1, 4001)
    peer.evaluate()
    peer.accumulate()
    tables = [
        BoxTable.of(frames, np.c_[b[:, :2], b[:, :2] + b[:, 2:]], scores=scores)
        for b in (true, found)
    ]
    expected = peer.eval["precision"][0, :, 0, 0, -1].mean()
    assert 0.2 < expected < 0.8
    assert precision_recall([tables]).average_precision == pytest.approx(expected, abs=5e-4)
