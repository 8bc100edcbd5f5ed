"""The datasets by name. Values are import paths, so that listing them imports nothing."""

DATASETS: dict[str, str] = {
    "sensor_field": "budgetfx.data.sensor_field:SensorField",
    "tao": "budgetfx.data.tao:Tao",
    "table": "budgetfx.data.table:Table",
    "bags": "budgetfx.data.bags:BagTable",
    "rotational_mnist": "budgetfx.data.rotational:RotationalMnist",
    "rotational_digits": "budgetfx.data.rotational:RotationalDigits",
    "aerosol": "budgetfx.data.aerosol:Aerosol",
    "gaussians": "budgetfx.data.gaussians:Gaussians",
    "entropy": "budgetfx.data.entropy:Entropy",
}
