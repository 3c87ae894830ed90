"""Named scenes. Measure on `test`, tune on `tune`, and train on `train`; they share no seed."""

from itertools import product
from typing import get_args

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.simulation.scene_settings import Condition, SceneSettings

FIRST_SEEDS = {"test": 1000, "tune": 2000, "train": 3000}
FIELD_SEEDS = {"field-test": 4000, "field-tune": 5000}
FIELD_CASES, FIELD_CLIPS = ("distant", "side-on", "hidden"), 3
# Platform, clips for each condition, and seconds. A background model needs a longer clip.
CLIPS = {"moving": ("moving", 3, 1.6), "mast": ("static", 1, 5.0)}
# In this clip of each condition, no vehicle has heat of its own.
AMBIENT_CLIP = 2

DEMO = SceneSettings.model_validate({"seed": 15, "rate_hz": 12, "visible_rate_hz": 12})


def suite(split: str) -> dict[str, SceneSettings]:
    """Return 16 clips, named like `night-mast-0`, with 392 LWIR frames in all; or a field's."""
    if split in FIELD_SEEDS:
        return _field_suite(FIELD_SEEDS[split])
    scenes: dict[str, SceneSettings] = {}
    for condition, label in product(get_args(Condition), CLIPS):
        platform, count, duration_s = CLIPS[label]
        for index in range(count):
            scene = {"seed": FIRST_SEEDS[split] + len(scenes), "duration_s": duration_s}
            scene |= {"ambient_share": 1.0} if index == AMBIENT_CLIP else {}
            settings = SceneSettings(condition=condition, platform=platform, **scene)
            scenes[f"{condition}-{label}-{index}"] = settings
    return scenes


def _field_suite(first_seed: int) -> dict[str, SceneSettings]:
    """Return 36 clips of three frames each, named like `night-hidden-0`."""
    cases = product(get_args(Condition), FIELD_CASES, range(FIELD_CLIPS))
    shared = {"speed_mps": 3, "duration_s": 1.5, "rate_hz": 2, "visible": False}
    return {
        f"{condition}-{scenery}-{index}": SceneSettings.model_validate(
            {"seed": seed, "condition": condition, "scenery": scenery} | shared
        )
        for seed, (condition, scenery, index) in enumerate(cases, first_seed)
    }


def named_scenes(name: str) -> dict[str, SceneSettings]:
    """Return the demo, a suite's clip or a whole suite, by full name."""
    splits = (*FIRST_SEEDS, *FIELD_SEEDS)
    scenes = {f"{split}/{clip}": s for split in splits for clip, s in suite(split).items()}
    scenes["demo"] = DEMO
    if found := {key: s for key, s in scenes.items() if name in (key, key.partition("/")[0])}:
        return found
    raise InputError(
        f"there is no scene {name}; use demo, SUITE or SUITE/CLIP, where SUITE is one of "
        f"{', '.join(splits)}, and CLIP is like night-mast-0 or, in a field, night-hidden-0"
    )
