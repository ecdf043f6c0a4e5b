"""Convex sparse models: any loss with any penalty, certified by a duality gap."""
