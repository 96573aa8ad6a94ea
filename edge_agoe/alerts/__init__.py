"""Rules for alerts, and sending the alerts that they raise."""
