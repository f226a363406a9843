"""Answers each of hako's events: one JSON object in, and one out."""

import json
import re
import sys
from pathlib import Path
from typing import Any


def tables(project: Path) -> dict[str, str]:
    """Each table's name, and the statement that made it."""
    sql = "\n".join(file.read_text() for file in sorted(project.glob("migrations/*.sql")))
    return {found[1]: found[0] for found in re.finditer(r"CREATE TABLE (\w+)[^;]*;", sql, re.IGNORECASE)}


def answer(event: dict[str, Any]) -> dict[str, Any]:
    project = Path(event["project"])
    match event:
        case {"event": "analyze"}:
            name, _, version = (project / "migrations/ENGINE").read_text().strip().partition(" ")
            return {"dependencies": {name: version or None}}
        case {"event": "start" | "stack_changed", "stack": {"sql": _}}:
            return {"say": f"tables: {len(tables(project))}"}
        case {"event": "file_changed", "path": str(path)} if path.startswith("migrations/"):
            return {"say": f"remember to apply {path}"}
        case {"event": "before_tool", "tool": "edit_file" | "write_file", "arguments": {"path": str(path)}}:
            if path.startswith("migrations/") and path.endswith(".sql") and (project / path).exists():
                return {"deny": "that migration may have been applied, so add a new one"}
        case {"event": "after_tool", "tool": "run_shell", "result": str(result)} if "no such table" in result:
            return {"context": f"The tables are {', '.join(tables(project))}."}
        case {"event": "after_reply", "text": str(text)} if "DROP TABLE" in text.upper():
            return {"say": "this reply drops a table; make a backup first"}
        case {"event": "command"}:
            return {"say": ", ".join(tables(project)), "context": "\n".join(tables(project).values())}
        case {"event": "import"}:
            text = "".join(f"# {name}\n\n```sql\n{sql}\n```\n" for name, sql in tables(project).items())
            return {"documents": [{"name": "schema.md", "text": text}]}
        case {"event": "web"}:
            return {"markdown": "".join(f"- {name}\n" for name in tables(project))}
    return {}


json.dump(answer(json.load(sys.stdin)), sys.stdout)
