"""Stores what a user of commit 2fddb2c could have stored. It runs on that commit's code."""

import json

from steps import begin, do_a_rangers_work, end, ingest, label, rows, run

begin()
# The gate decides for itself, so labels keep coming until it has promoted a candidate.
for last in range(48, 145, 16):
    batch = rows[0 if last == 48 else last - 16 : last]
    ingest(batch)
    label(["file,species", *batch])
    run("adapt")
    if json.loads(run("status", "--json"))["model"]["round"]:
        break

do_a_rangers_work()
end("camera")
