# Where vehicles are and will be. The stamp is the newest camera's, the frame is the odometry frame.
std_msgs/Header header

# The geometry of every array in steps, as in an OccupancyGrid: cell (x, y) is at y * width + x.
nav_msgs/MapMetaData info

# steps[0] is the present, and steps[i] is i * step_s later.
float64 step_s
PredictionStep[] steps

# The vehicles of the present.
Vehicle[] vehicles
