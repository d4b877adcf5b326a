"""Small files of preference pairs."""

import json


def hh(user, chosen, rejected, before="", **more):
    start = f"{before}\n\nHuman: {user}\n\nAssistant: "
    return {"chosen": start + chosen, "rejected": start + rejected, **more}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(path):
    return list(map(json.loads, path.read_text().splitlines()))
