from pathlib import Path

import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline.graph import cue_cameras, stages
from polar_vehicle_detection.pipeline.reference import reference_page
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.resources import CONFIG

THERMAL = "cameras: {lwir: {kind: thermal}}\n"
POLARIMETER = "lwir: {kind: polarimeter, layout: [0, 135, 45, 90]}"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "rig.yaml").write_text(text)
        return load_rig(tmp_path / "rig.yaml", **options)

    return load


def test_whole_numbers_empty_sections_and_capitals_pass(load):
    rig = load(
        "cameras: {a: {kind: Thermal, mount: {xyz_m: [0, 0, 1.6]}}}\n"
        "tracker: {max_range_m: 50}\nfusion:\nplatform: STATIC"
    )
    assert (rig.tracker.max_range_m, rig.platform) == (50.0, "static")
    assert rig.cameras["a"].kind == "thermal"
    assert repr((rig.tracker.max_range_m, *rig.cameras["a"].mount.xyz_m)) == "(50.0, 0.0, 0.0, 1.6)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (THERMAL + "tracker: {max_range_m: far}", "tracker.max_range_m.*number.*far"),
        (THERMAL + "tracker: {max_rnage_m: 5}", "max_rnage_m.*nearest is `max_range_m`"),
        (THERMAL + "tracker: {max_range_m: yes}", "max_range_m.*number"),
        (THERMAL + "traker: {}", "traker.*`tracker`"),
        (THERMAL + "tracker: 5", "tracker.*key: value"),
        ("cameras: {a: {kind: thermal, mount: {xyz: [0, 0, 1.6]}}}", "mount.xyz`.*`xyz_m`"),
        ("cameras: {a: {knid: thermal}}", "knid.*`kind`"),
        ("cameras: {a: {kind: polarimeter}}", "needs a `layout`"),
        ("cameras: {a: {kind: polarimeter, layout: [0, 45, 45, 90]}}", "once each"),
        ("cameras: {a: {kind: thermal, camera_info: lost.yaml}}", "no file .*lost.yaml"),
        ("cameras: {a: {kind: thermal, topic: a b}}", "topic.*ROS name"),
        ("cameras: {front-left: {kind: thermal}}", "front-left.*letters"),
        ("cameras: {a: {kind: thermal}, b: {kind: thermal}}", "one kind"),
        ("platform: static", "`cameras` is missing"),
    ],
)
def test_a_fault_is_named(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_paths_are_relative_to_the_file(load, tmp_path):
    (tmp_path / "mask.png").touch()
    rig = load("cameras: {a: {kind: thermal, ignore: mask.png}}")
    assert rig.cameras["a"].ignore == tmp_path / "mask.png"


def test_a_launch_file_implies_the_platform_but_never_overrules_it(load):
    assert load(THERMAL, platform="static").platform == "static"
    with pytest.raises(InputError, match="platform: moving"):
        load(THERMAL + "platform: moving", platform="static")


def test_published_methods_are_a_base_that_the_rig_overrides(load):
    rig = load(THERMAL + "methods: thesis\nfusion: {votes: 1}")
    assert (rig.fusion.method, rig.fusion.votes) == ("vote", 1)
    assert rig.recognition.method == "regions"
    assert cue_cameras(load(THERMAL + "methods: paper\nplatform: static")) == {"foreground": "lwir"}


@pytest.mark.parametrize(
    ("text", "cues"),
    [
        (THERMAL, {"thermal": "lwir", "motion": "lwir"}),
        (THERMAL + "platform: static", {"thermal": "lwir", "foreground": "lwir"}),
        (THERMAL + "cues: []", {}),
        ("cameras: {eye: {kind: visible}}", {"motion": "eye"}),
        ("cameras: {eye: {kind: visible}}\nplatform: static", {"foreground": "eye"}),
        (
            f"cameras: {{{POLARIMETER}, eye: {{kind: visible}}}}",
            {"polar": "lwir", "thermal": "lwir", "motion": "eye"},
        ),
    ],
)
def test_a_rig_gets_the_cues_that_its_cameras_allow(load, text, cues):
    assert cue_cameras(load(text)) == cues


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.yaml")), ids=lambda path: path.name)
def test_each_shipped_rig_builds(path):
    rig = load_rig(path)
    for stage in stages(rig):
        stage.start(rig)
    assert "tracks" in {topic for stage in stages(rig) for topic in stage.outputs}


def test_the_reference_page_is_current():
    assert (Path(__file__).parents[2] / "docs" / "rig-file.md").read_text() == reference_page()
