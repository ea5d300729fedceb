"""Ctrl-C ends a command with status 130 and no traceback, whatever it is doing."""

import signal

import pytest
from support import start_python, write_pairs

from examples.toy_corpus import toy_pairs

COMMAND = """
import hashlib, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import lingo_dm.cli.cache
from lingo_dm.cli import main
from lingo_dm.files.atomic import atomic_write

def run(*_):
    with atomic_write("half.txt"), ThreadPoolExecutor() as pool:
        threading.Timer(0.2, lambda: print("ready", flush=True)).start()
        WORK

lingo_dm.cli.cache.run = run
sys.exit(main())
"""


def interrupted(process, cue):
    with process:
        try:
            assert any(cue in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=30)[0]
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in output, output


@pytest.mark.parametrize(
    "work",
    [
        "threading.Thread(target=time.sleep, args=[600]).start(), time.sleep(600)",
        "pool.submit(time.sleep, 600).result()",
        "hashlib.pbkdf2_hmac('sha256', b'', b'', 2_000_000_000)",  # one long compiled call
    ],
)
def test_nothing_holds_it_up(work, tmp_path):
    interrupted(start_python("-c", COMMAND.replace("WORK", work), "cache", cwd=tmp_path), "ready")
    assert not (tmp_path / "half.txt").exists()


def test_during_training(tmp_path):
    train = write_pairs(tmp_path / "train", toy_pairs(80), ("src", "tgt"))
    arguments = [
        f"--data.train={train}",
        "--data.vocab.kind=word",
        "--model.width=8",
        "--trainer.accelerator=cpu",
    ]
    interrupted(start_python("-m", "lingo_dm", "fit", *arguments, cwd=tmp_path), "Trainable params")
