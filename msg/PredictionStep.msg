# Probability of a vehicle, 0 to 1. It is -1 where no camera looks and no vehicle is predicted.
float32[] probability

# 0 for none. Ids up to 60000 are tracks, and hold from one prediction to the next.
# Higher ones are of vehicles that first appear in a later step, and hold within one prediction.
uint16[] instance_id

# Velocity over the ground until the next step, along the grid's axes; 0 off vehicles.
# Empty in the last step, and from a checkpoint that predicts no flow.
float32[] flow_x_mps
float32[] flow_y_mps
