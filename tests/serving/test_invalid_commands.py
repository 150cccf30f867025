import pytest
from helpers.images import create_gray_images, save_images
from helpers.runs import run_command


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mode=sample --workdir={photos}", "needs --out"),
        ("--mode=sample --workdir={user_directory} --out=x.npy", "is not a run directory"),
        ("--mode=sample --workdir={photos} --out=x.npy --region=3", "from 0 to 2"),
        ("--mode=sample --workdir={photos} --out={user_directory}", "contains 0.png"),
        ("--mode=sample --workdir={vectors} --out=pictures", "must end in .npy"),
        ("--mode=sample --workdir={photos} --out={photos}/../data", "the model's data"),
        ("--mode=export --workdir={photos} --out={user_directory}", "contains 0.png"),
        ("--mode=predict --workdir={photos} --data=synthetic --out=p.csv", "examples of shape"),
        ("--mode=predict --workdir={vectors} --data={user_directory} --out=p.csv", "takes vectors"),
        ("--mode=eval --data=digits --generated=synthetic", "Cannot compare"),
        ("--mode=eval --workdir={photos} --data=digits --inception=none", "does not have"),
        ("--workdir={photos} --out=x.npy", "--out has no effect"),
    ],
    ids=lambda value: "" if value.startswith("--") else value,
)
def test_invalid_command_is_rejected_and_changes_no_file(
    flags, message, photos, vectors, tmp_path, capsys, monkeypatch
):
    save_images(user_directory := tmp_path / "user_directory", create_gray_images(99, 1))
    monkeypatch.chdir(tmp_path)
    assert (
        run_command(
            *flags.format(photos=photos, vectors=vectors, user_directory=user_directory).split()
        )
        == 1
    )
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == [user_directory, user_directory / "0.png"]
