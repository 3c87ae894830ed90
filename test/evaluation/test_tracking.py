import numpy as np
import pytest
from trackeval.datasets import Kitti2DBox
from trackeval.metrics import CLEAR, HOTA, Identity

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.tracking import kitti_scores, tracking_scores
from polar_vehicle_detection.io.labels import read_labels
from polar_vehicle_detection.io.tables.boxes import BoxTable

BOX = np.array([0, 0, 40, 30])


def kitti_row(frame, number, name, box, truncated=0, occluded=0):
    return (
        f"{frame} {number} {name} {truncated} {occluded} 0 {' '.join(map(str, box))} 1 1 1 0 0 9 0"
    )


def made_up_labels(random):
    rows = []
    for number, name in enumerate(["Car"] * 6 + ["Van", "Van", "Truck", "Pedestrian", "DontCare"]):
        start, size = random.uniform(0, 150, 2), random.uniform(20, 70, 2)
        for frame in range(random.integers(5), 30):
            box = np.r_[start, start + size] + frame * np.array([number, 0, number, 0])
            states = (int(random.random() < 0.1), random.integers(4))
            rows.append(kitti_row(frame, -1 if name == "DontCare" else number, name, box, *states))
    return "\n".join(rows) + "\n"


def faulty_tracks(truth, random):
    """Return noisy boxes on everything that is labelled, with misses and changes of id."""
    rows = []
    for frame, indices in truth.rows_by_frame().items():
        for index in indices[random.random(len(indices)) > 0.1]:
            number = (
                9000 + index if truth.region[index] else truth.ids[index] + 1000 * (frame // 17 % 2)
            )
            box = np.sort((truth.boxes[index] + random.normal(0, 4, 4)).reshape(2, 2), axis=0)
            rows.append(kitti_row(frame, number, "Car", box.ravel()) + " 1")
    return "\n".join(rows) + "\n"


def check_against_trackeval(folder, labels):
    random = np.random.default_rng(1)
    true_folder, track_folder = folder / "label_02", folder / "tracks" / "ours" / "data"
    true_folder.mkdir()
    track_folder.mkdir(parents=True)
    pairs, listing = [], ""
    for number, text in enumerate(labels):
        (true_folder / f"{number}.txt").write_text(text)
        truth = read_labels(true_folder / f"{number}.txt").table
        (track_folder / f"{number}.txt").write_text(faulty_tracks(truth, random))
        pairs.append((truth, read_labels(track_folder / f"{number}.txt").table))
        listing += f"{number} empty 0 {truth.frames.max() + 1}\n"
    (folder / "evaluate_tracking.seqmap.training").write_text(listing)
    kitti = Kitti2DBox(
        {
            "GT_FOLDER": str(folder),
            "TRACKERS_FOLDER": str(folder / "tracks"),
            "CLASSES_TO_EVAL": ["car"],
        }
    )
    data = {
        s: kitti.get_preprocessed_seq_data(kitti.get_raw_seq_data("ours", s), "car")
        for s in kitti.seq_list
    }
    peer = {}
    for metric in (HOTA(), Identity(), CLEAR()):
        peer |= metric.combine_sequences({s: metric.eval_sequence(d) for s, d in data.items()})
    ours = kitti_scores(pairs)
    assert 0.2 < ours.hota < 0.8
    assert (
        ours.hota,
        ours.association_accuracy,
        ours.idf1,
        ours.mota,
        ours.id_switches,
    ) == pytest.approx(
        (peer["HOTA"].mean(), peer["AssA"].mean(), peer["IDF1"], peer["MOTA"], peer["IDSW"]),
        abs=1e-12,
    )


def test_it_equals_trackevals_kitti_pipeline(tmp_path):
    random = np.random.default_rng(0)
    check_against_trackeval(tmp_path, [made_up_labels(random) for _ in range(3)])


def test_it_equals_trackevals_kitti_pipeline_on_real_labels(tmp_path, data):
    names = ("0000", "0003")
    check_against_trackeval(
        tmp_path, [(data / "kitti/train" / n / "labels.txt").read_text() for n in names]
    )


def test_a_track_split_in_two():
    truth = BoxTable.of(range(10), [BOX] * 10, ids=1)
    scores = tracking_scores(
        [(truth, BoxTable.of(range(10), [BOX] * 10, ids=[5] * 5 + [2**40] * 5))]
    )
    assert (scores.hota, scores.idf1, scores.f, scores.id_switches) == pytest.approx(
        (0.5**0.5, 0.5, 1, 1)
    )


def test_loose_boxes_match_at_the_chosen_overlap():
    pair = BoxTable.of([0], [BOX], ids=1), BoxTable.of([0], [(0, 0, 16, 30)], ids=1)
    loose, strict = (tracking_scores([pair], min_iou) for min_iou in (0.3, 0.5))
    assert (loose.f, loose.idf1, strict.f, strict.idf1) == (1, 1, 0, 0)


def test_no_tracks_score_nothing():
    scores = tracking_scores([(BoxTable.of([0], [BOX], ids=1), BoxTable.of([], []))])
    assert (scores.hota, scores.f, scores.idf1) == (0, 0, 0)


@pytest.mark.parametrize(("ids", "message"), [(-1, "needs an id"), (4, "id 4 more than once")])
def test_bad_ids_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        tracking_scores([(BoxTable.of([0], [BOX], ids=1), BoxTable.of([0, 0], [BOX] * 2, ids=ids))])
