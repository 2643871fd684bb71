"""`scoreaudit check` and `scoreaudit init`."""

import re
import tomllib

import pytest
from tests.ingest.loading import HEADER, load, write

from scoreaudit.cli import main
from scoreaudit.ingest.draft import Sample, for_keys, for_responses
from scoreaudit.ingest.usual_names import holds_keys
from scoreaudit.settings import load_settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State


def command(*arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code


def test_check_shows_links_wrong_keys_and_the_refusal(spark, tmp_path, capsys):
    state = simulate_state(State(seed=2, schools=10, years=2, grades=(3, 4), subjects=("math",)).honest())
    keys = state.keys.set_index(["year", "grade"])
    key = keys.key[2022, 3]
    keys.loc[(2023, 3), "key"] = key
    keys.loc[(2022, 3), "key"] = key[:6] + "AB"[key[6] == "A"] + key[7:]
    keys.to_csv(tmp_path / "keys.csv")
    state.responses.to_csv(tmp_path / "good.csv", index=False)
    state.responses.head(2).assign(grade="UG").to_csv(tmp_path / "bad.csv", index=False)
    assert command("check", "--responses", tmp_path, "--keys", tmp_path / "keys.csv", "--first-rows") == 2
    shown, refusal = capsys.readouterr()
    ids = {test: set(rows.student_id) for test, rows in state.responses.groupby(["year", "grade"])}
    linked = len(ids[2023, 4] & ids[2022, 3]) / len(ids[2023, 4])
    assert re.search(f"2023 +4 +math +{len(ids[2023, 4])} .* {linked:.0%}\n", shown)
    assert re.search("2022 grade 3 math: position 7: .* chose one other option", shown)
    assert re.search("2023 grade 3 math: .* about as by chance", shown) and "grade 4 math" not in shown
    assert f"decoded  {state.responses.answers.iloc[0]}" in shown and state.responses.student_id.iloc[0] not in shown
    assert "bad.csv: 2 of 2 rows" in refusal


def test_check_keeps_answers_out_of_a_scheduler_s_log(spark, tmp_path, capsys):
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,ABCDABCD")
    rows = write(tmp_path / "rows.csv", HEADER, "2024,3,math,1,1,a,DDCBAACB,1")
    assert command("check", "--responses", rows, "--keys", keys) == 0
    shown = capsys.readouterr().out
    assert "These files can be loaded" in shown and "DDCBAACB" not in shown


def test_init_drafts_settings_that_load_the_sample(spark, tmp_path):
    header = "School Year;Grade;Content Area;Campus;SSID;Last Name;" + ";".join(f"Item {n}" for n in range(1, 6))
    sample = write(tmp_path / "vendor.csv", "Export", header, "SY24;03;Math;01;S1234567;Smith;A;B;;D;A")
    assert command("init", sample, "--out", out := tmp_path / "settings.toml") == 0
    assert "S1234567" not in out.read_text() and "Smith" not in out.read_text()
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,ABCDA")
    assert load(spark, sample, keys, load_settings(out)).by_student("answers") == {"S1234567": "AB.DA"}
    assert command("init", sample, "--out", out) == 2


def test_init_without_a_header_copies_nothing_of_the_file(spark, tmp_path):
    assert command("init", write(tmp_path / "a.dat", "S1234567,Smith,A,B,C"), "--out", out := tmp_path / "s.toml") == 0
    assert "Smith" not in out.read_text() and "[input.positions]" in out.read_text()
    assert load_settings(out) == load_settings()


def test_init_drafts_settings_that_load_a_vendor_s_item_rows_and_bank(spark, tmp_path):
    sample = write(
        tmp_path / "items.csv",
        "Exam Year,Exam,Test Centre,Candidate ID,Question ID,Seq,Initial Response,Final Response,Score,Response Time,"
        "Visit Count,Timestamp,Test Session,Test Administrator",
        "2024,law,07,S1234567,q2,1,Smith,Smith,2,61000,1,2024-05-02 09:01:00,am,p9",
        "2024,law,07,S1234567,q1,2,A,B,1,12500,3,2024-05-02 09:02:00,am,p9",
    )
    header = "Exam Year,Exam,Item,Answer Key,Max Score,IRT_a,IRT_b,Step1,Step2"
    keys = write(tmp_path / "bank.csv", header, "2024,law,q1,B,1,1,0.5,,", "2024,law,q2,,2,0.5,,-1,0.25")
    out = tmp_path / "settings.toml"
    assert command("init", sample, "--keys", keys, "--out", out) == 0
    assert "S1234567" not in out.read_text() and "Smith" not in out.read_text()
    loaded = load(spark, sample, keys, load_settings(out, ["input.keys.scaling=1.7"]))
    essay, choice = loaded.by_student("met")["S1234567"]
    assert (essay.item_id, essay.points, essay.seconds, essay.session_id, essay.proctor_id) == ("q2", 2, 61, "am", "p9")
    assert (choice.first_response, choice.response, choice.seconds, choice.visits) == ("A", "B", 12.5, 3)
    assert choice.answered_at - essay.answered_at == 60
    assert loaded.items[["a", "b", "steps"]].values.tolist() == [[1.7, 0.5, None], [0.85, None, [-1, 0.25]]]


@pytest.mark.parametrize(
    ("column", "cells", "line"),
    [
        ("Score", ["0", "2"], 'points = "Score"  # CHECK'),
        ("Score", ["2450"], 'scale_score = "Score"  # CHECK'),
        ("Time", ["12.5", "40"], 'time_unit = "seconds"  # CHECK'),
        ("Time", ["2024-05-02 09:01:00"], 'answered_at = "Time"  # CHECK'),
        ("Time", ["1714640460"], '# Not used: "Time"'),
        ("Latency (ms)", ["900"], 'time_unit = "milliseconds"'),
        ("Item Number", ["1", "2"], 'position = "Item Number"  # CHECK'),
        ("numberVisits", ["1"], '# Not used: "numberVisits"'),
        ("Question ID", ["7"], "item_id = \"item_id\"  # CHECK: or 'Question ID'"),
    ],
)
def test_init_says_where_a_name_could_mean_two_things(column, cells, line):
    lines = for_responses(Sample(["student_id", "item_id", "response", column], {column: cells}))
    assert any(own.startswith(line) for own in lines)


def test_init_tells_a_bank_from_responses_and_options_from_parameters():
    bank = Sample(["item_id", "key", "A", "B"], {"A": ["a cat"], "B": ["a dog"]})
    assert holds_keys(bank.header) and not holds_keys(["SSID", *bank.header])
    assert tomllib.loads("\n".join(for_keys(bank)))["input"]["keys"]["columns"].items() >= {"a": "", "b": ""}.items()
