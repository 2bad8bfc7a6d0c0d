"""From a prediction to what a planner needs: scores of its paths, and a costmap."""
