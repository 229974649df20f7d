import unicodedata

import pytest

from voicenet_edge import DataError
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.errors import DataWarning
from voicenet_edge.labels import AgeGroups, AgeRange

CLEAN = "path,speaker,gender,age\nclips/zoë.wav,zoë,female,34\nclips/b.wav,b,male,sixties\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(tmp_path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Our speakers, 2026\n\n" + CLEAN,
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("path,speaker,gender", "PATH,Speaker,Gender"),
        CLEAN.replace("female", "F").replace(",male", ",male_masculine"),
        CLEAN.replace("34", "34.0").replace("sixties", "60-69"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("path,speaker,gender", "File,speaker_id,Sex"),
        CLEAN.replace("path,speaker,gender,age", "File name,Speaker ID,Gender (F/M),Age (years)"),
        CLEAN.replace(",age", ",age_group"),
        *(CLEAN.encode(encoding) for encoding in ("cp1252", "utf-16")),
    ],
)
def test_a_manifest_as_people_save_it(read, text, tmp_path):
    clips = read(text)
    assert clips == read(CLEAN)
    assert (clips[0].path, clips[0].gender) == (tmp_path / "clips/zoë.wav", "female")
    assert [clip.age for clip in clips] == [AgeRange(34, 35), AgeRange(60, 70)]


@pytest.mark.parametrize(
    ("age", "group"),
    [
        ("12", "child"),
        ("teens", "young"),
        ("fourties", "adult"),
        ("60+", "senior"),
        ("25-34", None),
    ],
)
def test_ages_fall_in_their_groups(read, age, group):
    assert AgeGroups().name_of(read(CLEAN.replace("34", age))[0].age) == group


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("female", "0"), "row 2, column gender"),
        (CLEAN.replace("sixties", "1961"), "row 3, column age"),
        (CLEAN.replace("clips/b.wav", ""), "row 3, column path"),
        (CLEAN.replace("34", "34,5"), "row 2: more cells"),
        (CLEAN.replace("speaker", "who"), "no speaker column"),
        (b"PK\3\4", "workbook"),
        (CLEAN.replace(",34", ',"34').replace("sixties", 'sixties"'), "row 2: a quote"),
        ("", "no header"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


def test_a_name_with_an_accent_is_found_however_it_is_composed(read, tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/zoë.wav").touch()
    assert read(unicodedata.normalize("NFD", CLEAN)) == read(CLEAN)


def test_a_group_name_means_the_models_own_group(read, tmp_path):
    read(CLEAN.replace("34", "Adult").replace("sixties", "under 18"))
    ages = AgeGroups(("minor", "adult"), (0, 18))
    assert [ages.name_of(clip.age) for clip in read_manifest(tmp_path, ages)] == ["adult", "minor"]


def test_a_release_of_common_voice(tmp_path):
    (tmp_path / "en/clips").mkdir(parents=True)
    header = "client_id\tpath\tsentence\tage\tgender\tlocale\n"
    tables = {
        "train": 'a\t1.mp3\t"Hello, she said\tfourties\tfemale\ten\nb\t2\tBye"\t\t\ten\n',
        "test": "c\t3.mp3\tNo\tforties\tmale_masculine\ten\n",
        "validated": "c\t3.mp3\tNo\t\t\ten\nc\t4.mp3\tSo\t\tother\ten\nd\t5.mp3\tSo\tteens\t\ten\n",
    }
    for name, rows in tables.items():
        (tmp_path / f"en/{name}.tsv").write_text(header + rows)
    clips = read_manifest(tmp_path / "en")
    assert clips == read_manifest(tmp_path)
    assert sorted((c.path, c.speaker, c.gender, c.split) for c in clips) == [
        (tmp_path / f"en/clips/{number}.mp3", *rest)
        for number, *rest in [
            (1, "a", "female", "train"),
            (2, "b", None, "train"),
            (3, "c", "male", "test"),
            (4, "c", None, "test"),
            (5, "d", None, "train"),
        ]
    ]


def test_a_contributor_to_two_languages_is_in_the_stricter_split_of_both(tmp_path):
    for language, splits in {"de": ("train", "dev"), "en": ("test", "train")}.items():
        (tmp_path / language / "clips").mkdir(parents=True)
        for speaker, split in zip("ab", splits, strict=True):
            (tmp_path / language / f"{split}.tsv").write_text(
                f"client_id\tpath\n{speaker}\t{speaker}.mp3\n"
            )
    (tmp_path / "de/validated.tsv").write_text("client_id\tpath\na\t2.mp3\n")
    found = sorted((clip.speaker, clip.split) for clip in read_manifest(tmp_path))
    assert found == [("a", "test")] * 3 + [("b", "dev")] * 2


def test_a_release_of_spontaneous_speech(tmp_path):
    (tmp_path / "sps-corpus-sco/audios").mkdir(parents=True)
    (tmp_path / "sps-corpus-sco/ss-corpus-sco.tsv").write_text(
        "client_id\taudio_id\taudio_file\tprompt\tage\tgender\tlanguage\tsplit\n"
        'a\t1\t1.mp3\t"Why?\tthirties\tfemale_feminine\tScots\tdev\n'
        "a\t2\t2.mp3\tHow?\t\t\tScots\tunassigned\n"
        "b\t3\t3.mp3\tWho?\t\t\tScots\t\n"
    )
    clips = read_manifest(tmp_path)
    assert [(c.speaker, c.gender, c.split) for c in clips] == [
        ("a", "female", "dev"),
        ("a", None, "dev"),
        ("b", None, "train"),
    ]
    assert clips[0].path == tmp_path / "sps-corpus-sco/audios/1.mp3"


def test_placeholders_are_unknown_and_what_is_not_used_is_named(read):
    rows = "a,NA,0,x\nb,nan,-1,x\nc,NULL,999,x\nd,Nana,30,x\n"
    with pytest.warns(DataWarning) as notices:
        clips = read(f"path,speaker,age,Perceived gender\n{rows}")
    assert [(c.speaker, c.age) for c in clips] == [("", None)] * 3 + [("Nana", AgeRange(30, 31))]
    unused, ages = (str(notice.message) for notice in notices)
    assert ('"Perceived gender" was not used' in unused, "3 ages" in ages) == (True, True)
