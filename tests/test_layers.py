import ast
import re

from support import ROOT


def test_imports_run_one_way_as_the_architecture_page_says():
    table = (ROOT / "docs/architecture.md").read_text().split("## Modules")[1].split("## ")[0]
    rows = [
        re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines() if line.startswith("| `")
    ]
    order = [name for row in rows for name in row]
    for path in (ROOT / "lingo_dm").rglob("*.py"):
        own = path.relative_to(ROOT / "lingo_dm").parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lingo_dm"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert order.index(name) <= order.index(own), f"{path} imports {name}"
