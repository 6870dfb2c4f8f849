from pathlib import Path

import pytest

from augaudit import InputError, load_protocol
from augaudit.protocol import presets

CLEAN = """\
name: mine
transforms:
  - crop: {scale: [0.001, 1], ratio: [0.75, 1.25]}
  - flip: {p: 0.5}
"""


def load(content):
    Path("p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_protocol("p.yaml")


def test_presets_are_the_published_recipes():
    assert set(presets()) == {"simclr", "simclr-imagenet", "moco-v2", "simsiam", "byol", "dino", "identity"}
    assert all(load_protocol(name).name == name and load_protocol(name).source for name in presets())
    crop, flip, jitter, grey = load_protocol("simclr").transforms
    assert (crop.scale, flip.chance, grey.chance) == ((0.08, 1), 0.5, 0.2)
    assert (jitter.brightness, jitter.saturation, jitter.hue, jitter.chance) == (
        (0.6, 1.4),
        (0.6, 1.4),
        (-0.1, 0.1),
        0.8,
    )
    assert [kind.transforms[4].chance for kind in load_protocol("dino").views] == [1, 0.1, 0.5]


@pytest.mark.parametrize("name", presets())
def test_a_written_protocol_reads_back(name):
    protocol = load_protocol(name)
    assert load(protocol.to_yaml()).resolved() == protocol.resolved()
    assert load(protocol.to_yaml()).written() == protocol.written()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "---\n\n# a comment\nversion: 1\n" + CLEAN + "\n\n",
        CLEAN.replace("0.001", "1e-3").replace("0.75", "3/4").replace("0.5", "'.5'"),
        CLEAN.replace("[", "(").replace("]", ")"),
        "transforms:\n- crop:\n    scale: (0.001, 1.0)\n    ratio: [3/4, 5/4]\n- flip\n",
        "transforms:\n- crop: {strength: 0.999, ratio: [0.75, 1.25]}\n- blur: {strength: 0}\n- flip:\n",
        "transforms:\n- crop: {<<: {scale: [0.001, 1]}, ratio: [0.75, 1.25]}\n- flip: {strength: 0.5}\n",
    ],
)
def test_as_people_type_it(content):
    assert load(content).resolved() == load(CLEAN).resolved()


@pytest.mark.parametrize("name", ["off", "007", "1e3", "2027-01-02"])
def test_names_stay_text(name):
    assert load(load(f"name: {name}\ntransforms: []").to_yaml()).name == name


def test_every_error_at_once_with_file_line_key_and_suggestion():
    with pytest.raises(InputError) as caught:
        load(
            "nmae: x\ntransforms:\n  - crpo: {strength: 0.5}\n  - jitter:\n      strenght: 0.5\n      p: 80\n"
            "  - flip: {p: 0.5, p: 0.2}\n  - crop: {scale: [1, 0.2]}\n"
        )
    assert [line.strip() for line in str(caught.value).splitlines()] == [
        "6 problems in the protocol:",
        "p.yaml:1: nmae: unknown key; did you mean 'name'?",
        "p.yaml:3: transforms[0].crpo: unknown transform; did you mean 'crop'?",
        "p.yaml:5: transforms[1].jitter.strenght: unknown key; did you mean 'strength'?",
        "p.yaml:6: transforms[1].jitter.p: must be from 0 to 1, got 80",
        "p.yaml:7: transforms[2].flip.p: given twice, first on line 7",
        "p.yaml:8: transforms[3].crop.scale: the smaller number comes first, got [1, 0.2]",
    ]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def test_non_breaking_spaces_are_spaces(tmp_path):
    (path := tmp_path / "p.yaml").write_text("name:\xa0mine\ntransforms:\n\xa0\xa0-\xa0flip: {p:\xa00.3}", "utf-8")
    assert load_protocol(path) == load_protocol({"name": "mine", "transforms": [{"flip": {"p": 0.3}}]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("- crop", "expected keys with values"),
        ("name: x", "either 'transforms' or 'views'"),
        ("version: 2\ntransforms: []", "upgrade augaudit"),
        ("transforms:\n\t- crop", "p.yaml:2: .* tab"),
        ("transforms:\n  crop: {strength: 1}", "start each entry with a dash"),
        ("transforms:\n- crop:\n  strength: 1", "indentation"),
        ("transforms:\n- crop: 0.9", r"such as \{strength"),
        ("transforms:\n- crop: {strength: 0,5}", "decimals with a point"),
        ("transforms:\n- crop: {strength:0.5}", "space after the colon"),
        ("transforms:\n- crop: {strength: }", "strength: has no value"),
        ("transforms:\n- crop: {strength: .nan}", "expected a number"),
        ("transforms:\n- crop: {strength: nan}", "from 0 to 1"),
        ("transforms:\n- flip: {p: off}", "expected a number"),
        ("transforms:\n- crop: {strength: 0.5, scale: [0.2, 1]}", "one or the other"),
        ("transforms:\n- solarize: {threshold: 128}", "from 0 to 1"),
        ("views:\n- cuont: 2\n  transforms: []", r"views\[0\].cuont: .*'count'"),
        ("views:\n- count: 1000\n  transforms: []", "less than or equal to 64"),
        ("name: é\ntransforms: []".encode("latin-1"), "save it as UTF-8"),
        ("name: !!python/object/apply:os.getcwd []\ntransforms: []", "tag .* is not allowed"),
        ("a: " + "[" * 3000, "levels"),
        ("a: &a [*a]", "levels"),
        (BOMB, "values"),
        ("#" * 200_000, "at most 100,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_message_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_unknown_preset():
    with pytest.raises(InputError, match="did you mean 'simclr'"):
        load_protocol("simcrl")
