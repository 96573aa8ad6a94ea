"""Stores what a user of commit 351ea78 could have stored. It runs on that commit's code."""

from steps import begin, do_a_rangers_work, end, folder, ingest, label, models, rows, run, weights

from edge_agoe.station.state import open_station

begin(*(f"--{role}={models / role}.onnx" for role in ("detector", "teacher", "people-detector")))
ingest(rows[:32])
label(["file,species", *rows[:32]])
run("adapt", "--export-now")
with open_station(folder / "ridge") as ridge, ridge.store.transaction():
    ridge.store.models.decide("promoted", ridge.store.models.latest_candidate().id, "By a test.")

(folder / "boxes.json").write_text("""{
    "images": [{"id": 1, "file_name": "021.jpg", "width": 96, "height": 72}],
    "categories": [{"id": 1, "name": "blue bird"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [12, 9, 48, 36]}]
}""")
run("label", "--from", folder / "boxes.json")
run("label", "022.jpg", "--count", "2", "--tag", "sex=female", "--tag", "collar=A 12")
run("label", "023.jpg", "--as", "jay")
run("species", "rename", "jay", "blue jay")
do_a_rangers_work()
run("deployments", "add", "Marsh", "--start", "2025-03-01", "--end", "2025-03-20")
run("deployments", "edit", "Marsh", "--site", "Marsh", "--downtime", "2025-03-05/2025-03-07")
run("adapt")
end("deployments")

# There is no network, so this one gets neither of its default models.
run("init", "--weights", weights, station="offline")
