"""The examples in a manual."""

import re
import shlex

from lendfolio.cli.main import cli


def pages(root):
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `lendfolio` line in its shell blocks."""
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lendfolio ")]


def mentioned_commands(root):
    """Every command line that the pages mention, each checked to name a command and options that exist."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages(root))
    lines = re.findall(r"(?:^|`)lendfolio ([a-z][^`\n#]*)", text, re.MULTILINE)
    for line in lines:
        command, words = cli, line.split()
        while words and words[0].isalpha() and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line
    return lines
