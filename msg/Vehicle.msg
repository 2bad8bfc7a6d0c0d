# One vehicle, in the prediction's frame.

# As in PredictionStep.instance_id.
uint16 id

# The footprint's centre, with x along its longer side.
geometry_msgs/Pose pose
float32 length_m
float32 width_m

# From a checkpoint that predicts no flow, NaN in the first 0.4 s of a track.
geometry_msgs/Vector3 velocity_mps

# Likeliest first. The mean future gives one path.
VehiclePath[] paths
