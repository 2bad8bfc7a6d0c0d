# One vehicle, in the prediction's frame.

# As in PredictionStep.instance_id.
uint16 id

# The footprint's centre, with x along its longer side.
geometry_msgs/Pose pose
float32 length_m
float32 width_m

# NaN from a checkpoint that predicts no flow.
geometry_msgs/Vector3 velocity_mps

# Likeliest first. The mean future gives one path.
VehiclePath[] paths
