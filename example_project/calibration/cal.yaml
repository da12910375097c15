# An engine controller's calibration. `--set fuel=ethanol` gives the other variant, and
# `paramgen pack cal.yaml --each serial -o 'packs/${serial}.pack'` gives a pack for each unit.
variables: {fuel: petrol, serial: E1001}
packs: fallback

tensors:
  # A map and its two axes, from the sheet that is named after the fuel.
  - {name: rpm, file: engine.xlsx, sheet: "${fuel}", cells: "B2:F2", dtype: uint16, monotonic: increasing}
  - {name: load, file: engine.xlsx, sheet: "${fuel}", cells: "A3:A6", dtype: uint8, monotonic: increasing, unit: kPa}
  - name: spark
    file: engine.xlsx
    sheet: ${fuel}
    cells: B3:F6
    dtype: q8.8
    axes: true
    range: [-10, 45]
    unit: degrees
    doc: Spark advance, by load and then by speed

  # A 10 kOhm thermistor with a beta of 3435 K, under a 10 kOhm pull-up, in 32 steps of the ADC.
  - name: coolant
    formula: 1 / (1 / 298.15 + log((i + 0.5) / (31.5 - i)) / 3435) - 273.15
    shape: [32]
    dtype: float32
    monotonic: decreasing
    unit: degrees Celsius

  # What the production line measured on this one unit.
  - name: unit
    file: units.csv
    where: {serial: "${serial}"}
    fields:
      injector_trim: {dtype: float32, range: [0.9, 1.1]}
      sensor_offset: {dtype: int16, unit: ADC counts}
