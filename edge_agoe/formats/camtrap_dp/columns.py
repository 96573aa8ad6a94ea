"""The three tables' columns. The standard wants all of them, in this order."""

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
