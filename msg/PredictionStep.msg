# Probability of a vehicle, 0 to 1. It is -1 where no camera looks and no vehicle is predicted.
float32[] probability

# 0 for none. An id holds across the steps of one prediction, not between predictions.
uint16[] instance_id

# Velocity over the ground until the next step, along the grid's axes; 0 off vehicles.
# Empty in the last step, and from a checkpoint that predicts no flow.
float32[] flow_x_mps
float32[] flow_y_mps
