"""The recipe of the built-in model: a multi-head teacher, distilled into a small student."""
