import pytest

from esltr import EsltrError
from esltr.core.files import replacing
from esltr.core.workspace import is_current, read_record, write_manifest


def test_a_write_that_fails_leaves_the_earlier_file_and_no_draft(tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("before")
    with pytest.raises(KeyboardInterrupt), replacing(file) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["before"]


def test_an_output_is_current_until_it_or_its_inputs_or_settings_change(tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("made")
    write_manifest(file, ["log"], {"seed": 0}, None)
    assert is_current(file, ["log"], {"seed": 0})
    assert not is_current(file, ["other"], {"seed": 0})
    assert not is_current(file, ["log"], {"seed": 1})
    file.write_text("edited")
    assert not is_current(file, ["log"], {"seed": 0})


@pytest.mark.parametrize(("text", "message"), [('{"format": 2}', "by a newer esltr"), ("{", "not a record")])
def test_a_record_that_cannot_be_read_is_refused(tmp_path, text, message):
    (tmp_path / "state.json").write_text(text)
    with pytest.raises(EsltrError, match=message):
        read_record(tmp_path / "state.json")
