"""What is computed: designs, number formats, neurons, learners, data and metrics."""
