# The vehicles, now and ahead, as a layer of Nav2's local costmap. See docs/planning.md.
# Merge it into your own file, with fiery_layer FIRST: it overwrites the layers before it.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      rolling_window: true  # Otherwise the grid would resize the whole costmap.
      use_maximum: false  # Otherwise an unknown cell would win over a vehicle.
      track_unknown_space: true  # false works too, but then Nav2 calls free what nothing has seen.
      plugins: [fiery_layer, inflation_layer]  # Your obstacle and voxel layers go between these.
      fiery_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /fiery/costmap
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
