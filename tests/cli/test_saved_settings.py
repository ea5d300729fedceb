"""What `fit` saves, what the other commands take from it, and what none of them may overwrite."""

import functools
import gzip
import http.server
import os
import re
import shutil
import threading
import zipfile
from pathlib import Path

import pytest
import yaml
from support import python, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm.cli import main
from lingo_dm.files.credentials import HIDDEN

LANGUAGES = ["--data.src_lang=en", "--data.tgt_lang=de"]
CPU = ["--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
FIT = [
    *("fit", *LANGUAGES, *CPU, "--data.vocab.kind=word", "--model.width=8", "--model.layers=1"),
    *(
        "--model.feedforward=8",
        "--model.beam_size=1",
        "--trainer.max_steps=1",
        "--trainer.limit_val_batches=0",
    ),
]
SECRET = "hunter2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path / "train", toy_pairs(80))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        train = write_pairs(folder / "train", toy_pairs(80))
        data = [
            f"--data.train={train.replace(str(folder), '.')}",
            "--data.val=4",
            "--data.test=6",
            "--data.seed=3",
        ]
        assert (
            main([*FIT, *data, "--data.batch_size=4", "--data.cleaning.max_ratio=9", "--data.cache_dir=own"])
            == 0
        )
    return folder


@pytest.fixture
def weights(trained):
    return f"--ckpt_path={next(trained.rglob('*.ckpt'))}"


def last_settings():
    return yaml.safe_load(max(Path().glob("lightning_logs/*/config.yaml")).read_text())


def loss(capfd, *arguments):
    assert main([*arguments, *CPU]) == 0, capfd.readouterr().err
    return re.search(r"_loss\D+([\d.]{6})", capfd.readouterr().out)[1]


@pytest.mark.parametrize("command", ["test", "validate"])
def test_the_data_settings_come_from_the_checkpoint(command, trained, weights, capfd):
    config = f"--config={trained}/lightning_logs/version_0/config.yaml"
    alone = loss(capfd, command, weights)
    assert not Path("own").exists()  # the checkpoint's cache folder is not here
    assert alone == loss(capfd, command, weights, config, "--trainer.limit_val_batches=1.0")
    assert alone != loss(capfd, command, weights, "--data.seed=0")  # typed, though it is the default


def test_what_is_typed_or_configured_wins(weights, capfd):
    Path("c.yaml").write_text(
        "{data: {max_tokens: 300, vocab: {size: 90}}, model: {beam_size: 4, width: 16}}"
    )
    loss(capfd, "test", weights, "--config=c.yaml", "--data.test=5")
    data, model = last_settings()["data"], last_settings()["model"]
    assert (data["test"], data["val"], data["max_tokens"], data["batch_size"]) == (5, 4, 300, None)
    assert (data["vocab"]["size"], data["vocab"]["kind"], data["cleaning"]["max_ratio"]) == (90, "word", 9)
    assert (model["beam_size"], model["width"]) == (4, 8)


def test_files_of_ones_own_need_no_training_files(trained, weights, capfd):
    os.rename("train.en", "new.en"), os.rename("train.de", "new.de")
    assert loss(capfd, "test", weights, "--data.test=new.{lang}")
    Path("new.en").write_text("Anna\n\nBoris\n")
    for config in ([], [f"--config={trained}/lightning_logs/version_0/config.yaml"]):
        assert main(["predict", weights, *config, *CPU, "--data.predict=new.en"]) == 0
        assert capfd.readouterr().out.count("\n") == 3


def test_an_output_is_compressed_as_its_name_says(weights):
    assert main(["predict", weights, *CPU, "--data.predict=train.en", "--output=new.de.gz"]) == 0
    assert gzip.decompress(Path("new.de.gz").read_bytes()).count(b"\n") == 80


@pytest.mark.parametrize("devices", [1, 2])
def test_an_empty_input_gives_an_empty_output(devices, weights, tmp_path):
    Path("new.en").write_text(""), Path("new.de").write_text("yesterday's\n")
    arguments = ["predict", weights, *CPU, "--data.predict=new.en", "--output=new.de"]
    if devices == 1:
        assert main(arguments) == 0
    else:
        python("-m", "lingo_dm", *arguments, "--trainer.devices=2", cwd=tmp_path)
    assert Path("new.de").read_text() == ""


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        (["--data.predict=n*.en"], "new.en"),
        (["--data.predict=zip://new.en::new.zip"], "new.zip"),
        (["--data.predict=new.en"], "local://new.en"),
        (["--config=all.yaml"], "all.yaml"),
        (["--config=all.yaml"], "new.en"),
        (["--data=data.yaml"], "data.yaml"),
        (["--data.predict=new.en"], "train.de"),  # which only the checkpoint names
        (["--data.predict=new.en"], "model.ckpt"),
    ],
)
def test_predict_replaces_no_input(arguments, output, weights, capfd):
    shutil.copy(weights.partition("=")[2], "model.ckpt")
    Path("new.en").write_text("Anna\n")
    Path("all.yaml").write_text("data: {predict: new.en}"), Path("data.yaml").write_text("predict: new.en")
    with zipfile.ZipFile("new.zip", "w") as archive:
        archive.write("new.en")
    before = Path(output.removeprefix("local://")).read_bytes()
    assert main(["predict", "--ckpt_path=model.ckpt", *CPU, *arguments, f"--output={output}"]) == 2
    assert "is an input" in capfd.readouterr().err
    assert Path(output.removeprefix("local://")).read_bytes() == before


def test_a_config_in_the_working_folder_is_never_replaced():
    mine = "# mine\ndata: {train: 'train.{lang}'}\ntrainer: {logger: false, enable_checkpointing: false}\n"
    Path("config.yaml").write_text(mine), Path("other.yaml").write_text(mine)
    for arguments in (
        ["--config=config.yaml"],
        ["--config=other.yaml"],
        ["--config=config-2.yaml", "--data.seed=1"],
    ):
        assert main([*FIT, *arguments]) == 0
    assert Path("config.yaml").read_text() == mine
    assert [yaml.safe_load(path.read_text())["data"]["seed"] for path in sorted(Path().glob("config-*"))] == [
        0,
        1,
    ]


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        pytest.MonkeyPatch.context() as patch,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running,
    ):
        patch.setattr(http.server.SimpleHTTPRequestHandler, "log_message", lambda *_: None)
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://me:{SECRET}@127.0.0.1:{running.server_port}"
        running.shutdown()


def files_with_the_secret():
    return [path for path in Path().rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_urls_secrets_are_not_saved_but_asked_for_again(server, capfd):
    train = f"--data.train={server}/train.{{lang}}?code={SECRET}"
    assert main([*FIT, train, "--data.test=5"]) == 0
    assert not files_with_the_secret() and SECRET not in str(capfd.readouterr())
    weights, config = (
        f"--ckpt_path={next(Path().rglob('*.ckpt'))}",
        "--config=lightning_logs/version_0/config.yaml",
    )
    for arguments in (["fit", config], ["test", weights, *CPU]):
        assert main(arguments) == 2 and "Give the full URL again" in capfd.readouterr().err
        assert main([*arguments, train]) == 0
    Path("new.en").write_text("Anna\n")
    assert main(["predict", config, weights, "--data.predict=new.en"]) == 0


def test_a_secret_argument_is_not_saved_but_asked_for_again(capfd):
    Path("keyed.py").write_text(
        "import lingo_dm\n"
        "class Keyed(lingo_dm.DataSource):\n"
        "    def __init__(self, accessToken: str = 'default', max_token_count: int = 1):\n"
        "        self.size = 10 * max_token_count\n"
        "    def pairs(self):\n"
        "        return ((f'twice {n}', f'zweimal {n}') for n in range(self.size))\n"
    )
    token = f"--data.train.init_args.accessToken={SECRET}"
    data = ['--data.train={"class_path": "keyed.Keyed"}', token, "--data.train.init_args.max_token_count=7"]
    assert main([*FIT, *data, '--data.val={"auth": "train.{lang}"}']) == 0
    assert not files_with_the_secret()
    saved = last_settings()["data"]
    assert saved["train"]["init_args"] == {"accessToken": HIDDEN, "max_token_count": 7}
    assert saved["val"] == {"auth": "train.{lang}"}
    again = ["fit", "--config=lightning_logs/version_0/config.yaml"]
    assert main(again) == 2 and "accessToken" in capfd.readouterr().err
    assert main([*again, token]) == 0


@pytest.mark.parametrize("command", ["fit", "prepare", "diagnose"])
def test_a_parsers_error_shows_no_secret(command, capfd):
    with pytest.raises(SystemExit):
        main([command, "a.tsv", f"--data.trian=https://me:{SECRET}@host/a.tsv?sig={SECRET}"])
    shown = capfd.readouterr().err
    assert "host/a.tsv" in shown and SECRET not in shown
