"""The network as static-shape stages, the splat operator, and checkpoints."""
