"""Draws pictures from plot data. Nothing here sees a fit."""
