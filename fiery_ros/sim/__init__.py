"""A small driving simulator. The seed alone decides the town, its traffic and its light."""
