name: sensor_field
