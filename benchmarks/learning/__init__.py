"""What the teacher, the rounds, the gate and the queue are each worth."""
