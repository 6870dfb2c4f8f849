import numpy as np
import pytest
from helpers import noise

from augaudit import InputError, load_data
from augaudit.data import Budget


def contents(data):
    return [{image.tobytes() for image in data.images(split)} for split in (data.train, data.val, data.test)]


@pytest.mark.parametrize("seed", range(8))
def test_groups_and_duplicates_never_straddle_and_order_decides_nothing(seed):
    rng = np.random.default_rng(seed)
    x = noise(200, 4, 1, seed)[rng.integers(200, size=300)]
    source = {"x": x, "y": x[:, 0, 0, 0] % 3, "group": rng.integers(40, size=300)}
    if seed % 2:
        source["split"] = rng.choice(["train", "test"], 300, p=[0.97, 0.03])
    data = load_data(source)
    parts = data.train, data.val, data.test
    for sets in (contents(data), [set(source["group"][part.rows]) for part in parts]):
        assert sum(map(len, sets)) == len(set().union(*sets))
    order = rng.permutation(300)
    assert load_data({key: value[order] for key, value in source.items()}).about.fingerprint == data.about.fingerprint


def test_splits_are_stratified_and_uneven_classes_are_balanced():
    data = load_data(noise(260, 4), labels=[0] * 200 + [1] * 50 + [2] * 10)
    assert np.bincount(data.val.labels).tolist() == np.bincount(data.test.labels).tolist() == [40, 10, 2]
    assert data.about.balanced and "balanced accuracy" in data.about.lines[1]
    assert not load_data(noise(60, 4), labels=np.arange(60) % 3).about.balanced


def test_the_start_of_a_split_is_a_fair_sample():
    data = load_data(noise(4000, 2), labels=np.arange(4000) % 4)
    assert all(np.bincount(split.labels[:40], minlength=4).min() >= 4 for split in (data.train, data.val, data.test))


def test_short_codes_that_differ_in_case_are_different_classes():
    assert load_data(noise(30, 4), labels=["AA", "Aa", "aa"] * 10).about.classes == ["AA", "Aa", "aa"]


def test_a_picture_in_train_and_test_stays_in_test():
    x, y = noise(60), np.arange(60) % 2
    data = load_data({"train": (x[:50], y[:50]), "test": (x[40:], y[40:])})
    assert (len(data.train) + len(data.val), len(data.test)) == (40, 20)
    assert "Left out 10 exact duplicates." in data.about.lines


def test_a_picture_under_two_classes_has_no_label():
    data = load_data(np.concatenate([noise(40), noise(40)[:1]]), labels=[0, 1] * 20 + [1])
    assert (data.train.labels < 0).sum() == 1


def test_a_test_split_is_taken_from_given_splits_only_when_needed():
    source = {"train": noise(40), "val": noise(10, seed=1)}
    assert len(load_data(source).test) == 0
    assert load_data(source, need_test=True).about.counts == {"train": 32, "val": 10, "test": 8}


def test_tiles_cover_the_image_and_stay_together():
    fields = noise(10, 40)
    data = load_data(fields, tile=16)
    assert data.pixels.shape == (90, 3, 16, 16)
    assert np.array_equal(data.pixels[8].transpose(1, 2, 0), fields[0, 24:, 24:])
    sources = [set(split.rows // 9) for split in (data.train, data.val, data.test)]
    assert [len(each) for each in sources] == [6, 2, 2] and len(set().union(*sources)) == 10
    assert len(load_data(fields, tile=16, budget=Budget(images=40)).pixels) == 40
    with pytest.raises(InputError, match="in 1 groups"):
        load_data(fields[:1], tile=8)


def test_a_sample_keeps_rare_classes_and_scarce_labels():
    labels = [0] * 60 + [1] * 5 + [-1] * 2935
    data = load_data(noise(3000, 4), labels=labels, budget=Budget(images=200))
    kept = np.concatenate([split.labels for split in (data.train, data.val, data.test)])
    assert np.bincount(kept + 1).tolist() == [135, 60, 5]
