import contextlib
import stat
import sys

import numpy as np
import pytest
from helpers.runs import read_all_files

from bayesgan_tf.outputs import MANIFEST_NAME, OutputDirectory, open_output

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="Uses modes and symlinks.")


def write_output(path, content):
    with open_output(path) as file:
        file.write(content)


@pytest.mark.parametrize("seed", range(20))
def test_random_operations_never_change_a_user_file(tmp_path, seed):
    random, outputs = np.random.default_rng(seed), OutputDirectory(tmp_path)
    names, user_files = ["a.png", "b.png", "sub/a.png", ".hidden"], {}
    for _ in range(30):
        name, other = map(str, random.choice(names, 2, replace=False))
        path, content = tmp_path / name, random.bytes(8)
        with contextlib.suppress(FileExistsError):
            match random.integers(7):
                case 0:  # The user creates a file, or edits an output.
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(content)
                    user_files[path] = content
                case 1 | 2:
                    path.unlink(missing_ok=True)
                    user_files.pop(path, None)
                case 3:
                    with outputs.open_file(name) as file:
                        file.write(content)
                    assert path.read_bytes() == content
                case 4:
                    outputs.replace_contents([("b.png", content), ("sub/a.png", content)], ".*")
                    assert not (tmp_path / "a.png").exists()
                case 5:
                    outputs.remove_owned_files([name, other])
                case 6:
                    outputs.remove_incomplete_files()
        assert user_files.items() <= read_all_files(tmp_path).items()


def test_failed_write_keeps_the_previous_output_replaceable(tmp_path):
    write_output(path := tmp_path / "x.csv", b"first")
    with pytest.raises(KeyboardInterrupt), open_output(path) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"first"
    write_output(path, b"second")
    assert sorted(file.name for file in tmp_path.iterdir()) == [MANIFEST_NAME, "x.csv"]


@requires_posix
def test_replaced_files_keep_their_permissions(tmp_path):
    outputs, path = OutputDirectory(tmp_path), tmp_path / "x"
    write_output(path, b"first")
    path.chmod(0o600)
    write_output(path, b"second")
    outputs.replace_contents([("x", b"third")], "x")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o600, b"third")


@requires_posix
def test_symbolic_links_are_resolved_and_kept(tmp_path):
    (target := tmp_path / "target").mkdir()
    (link := tmp_path / "link").symlink_to(target)
    OutputDirectory(link).replace_contents([("a", b"first")], "a")
    (file_link := tmp_path / "file_link").symlink_to(target / "a")
    write_output(file_link, b"second")
    assert link.is_symlink() and file_link.is_symlink() and (target / "a").read_bytes() == b"second"
    (target / "b").symlink_to(target / "a")
    with pytest.raises(FileExistsError, match="contains b"):
        OutputDirectory(target).replace_contents([], ".*")
