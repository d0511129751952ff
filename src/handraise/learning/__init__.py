"""Rewards, fitting, weight training and versions."""
