"""Learners, which turn rows and a seed into a model, and the engines that train networks. Arrays in, arrays out."""
