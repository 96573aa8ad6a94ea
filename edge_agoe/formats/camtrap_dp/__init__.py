"""Camtrap DP 1.0.2, the exchange format that GBIF takes."""

from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HUMAN, VEHICLE

# The three tables' columns. The standard wants all of them, in this order.
_NAMES = {
    "deployments": """
        deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight
        cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType
        habitat deploymentGroups deploymentTags deploymentComments
    """,
    "media": """
        mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype
        exifData favorite mediaComments
    """,
    "observations": """
        observationID deploymentID mediaID eventID eventStart eventEnd observationLevel
        observationType cameraSetupType scientificName count lifeStage sex behavior individualID
        individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY bboxWidth
        bboxHeight classificationMethod classifiedBy classificationTimestamp
        classificationProbability observationTags observationComments
    """,
}
COLUMNS = {table: names.split() for table, names in _NAMES.items()}
PACKAGE = "datapackage.json"
DESCRIPTORS = PACKAGE, "metadata.json"  # the second is Trapper's
PROGRAM = "edge-agoe"
OBSERVATION_TYPES = {
    **{EMPTY: "blank", CANT_TELL: "unknown"},
    **{HUMAN: "human", VEHICLE: "vehicle", ANIMAL: "animal"},
}
HASH_PREFIX = "sha256:"  # of our mediaID
# On a label whose box, or whose count too, is the station's, so that an import leaves them out.
BOX_TAG, COUNT_TAG = "box:station", "count:station"
LABEL_TAG = "label:"  # the ranger's own word, as two of them may share a scientific name
# The standard has no downtime, so a deployment is cut there. Its later parts name the first.
PART_TAG = "partOf:"
