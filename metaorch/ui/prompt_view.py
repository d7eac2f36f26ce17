"""What a worker was first sent in each attempt, and the tokens that each part of it took."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from metaorch.core import events as ev
from metaorch.core.text import tokens
from metaorch.ui.text import clean, one_line

Document = dict[str, Any]
_OPENING = re.compile(r"(?m)^<(\w+)(?: [^<>\n]*)?>$")
_REST = "(other text)"


def prompt_document(run: str, task: str, transcripts: Mapping[tuple[int, int], Sequence[ev.Message]]) -> Document:
    """`transcripts` is by attempt and voting candidate, which is 0 where there was no vote."""
    attempts = []
    for (attempt, candidate), transcript in transcripts.items():
        opening = takewhile(lambda message: message["role"] != "assistant", transcript)
        if messages := [_measured(message) for message in opening]:
            total = sum(message["tokens"] for message in messages)
            attempts.append({"attempt": attempt, "candidate": candidate or None, "tokens": total, "messages": messages})
    return {"run": run, "task": task, "attempts": attempts}


def _measured(message: ev.Message) -> Document:
    content = message.get("content") or ""
    content = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    parts, total, seen = [], 0, ""
    for name, piece in sections(content):
        # Differences of a running total, so that rounding cannot make the parts exceed the whole.
        seen += piece
        parts.append({"name": name, "tokens": tokens(seen) - total})
        total = tokens(seen)
    return {"role": message["role"], "tokens": total, "sections": parts, "content": content}


def sections(text: str) -> Iterator[tuple[str, str]]:
    """Top-level sections and what lies between them; the pieces add up to the text."""
    done = at = 0
    while opening := _OPENING.search(text, at):
        depth, at = 0, opening.end()
        # A quoted file may hold the same tags.
        for tag in re.compile(rf"(?m)^<(/?){opening[1]}(?: [^<>\n]*)?>$\n*").finditer(text, opening.start()):
            depth += -1 if tag[1] else 1
            if not depth:
                if text[done : opening.start()].strip():
                    yield _REST, text[done : opening.start()]
                    done = opening.start()
                yield opening[1], text[done : tag.end()]
                done = at = tag.end()
                break
    if text[done:]:
        yield _REST, text[done:]


def prompt_view(console: Console, document: Document) -> None:
    if not document["attempts"]:
        console.print(f"No prompt is recorded for {one_line(document['task'])} in run {document['run']}.")
    for each in document["attempts"]:
        title = f"Attempt {each['attempt']}" + (f", candidate {each['candidate']}" if each["candidate"] else "")
        table = Table("Message", "Section", "Tokens", "Share", box=None, pad_edge=False)
        table.columns[2].justify = table.columns[3].justify = "right"
        for message in each["messages"]:
            console.print(Text(f"── {title}: {one_line(message['role'])} ──", "bold cyan"))
            console.print(Text(clean(message["content"]).rstrip("\n") + "\n"), soft_wrap=True)
            for part in message["sections"]:
                share = f"{part['tokens'] / each['tokens']:.0%}"
                table.add_row(Text(one_line(message["role"])), Text(part["name"]), f"{part['tokens']:,}", share)
        console.print(Text(f"── {title}: about {each['tokens']:,} tokens ──", "bold cyan"))
        console.print(table)
        console.print()
