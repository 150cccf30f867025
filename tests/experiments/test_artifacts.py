import pytest

from bayesgan_tf.experiments.artifacts import write_artifact


def test_own_output_is_replaced_until_it_is_edited(tmp_path, capsys):
    path = tmp_path / "table.md"
    assert write_artifact(path, b"first") == write_artifact(path, b"second") == path
    assert path.read_bytes() == b"second" and not capsys.readouterr().err
    path.write_bytes(b"edited")
    for content in b"third", b"fourth":
        assert write_artifact(path, content).name == "table_2.md"
    assert (path.read_bytes(), (tmp_path / "table_2.md").read_bytes()) == (b"edited", b"fourth")
    assert "Wrote table_2.md instead" in capsys.readouterr().err


def test_symbolic_link_and_directory_are_kept(tmp_path):
    try:
        (tmp_path / "table.md").symlink_to(tmp_path / "missing")
    except OSError:
        pytest.skip("Symbolic links need a privilege on Windows.")
    (tmp_path / "table_2.md").mkdir()
    assert write_artifact(tmp_path / "table.md", b"").name == "table_3.md"
    assert not (tmp_path / "missing").exists()
