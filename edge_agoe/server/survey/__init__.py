"""One survey across the fleet, from the events that its stations send."""
