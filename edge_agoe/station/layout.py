"""The names in a state folder that more than one module must know."""

DATABASE = "station.db"
MODELS = "models"
CHECKPOINTS = "checkpoints"
CONFIG = "config.toml"
BACKUP_INDEX = "backup.json"

# Only their owner may read these.
LINK = "link.json"
ALERT_RULES = "alerts.json"
REVIEW_TOKEN = "review.token"
SECRETS = LINK, ALERT_RULES, REVIEW_TOKEN
