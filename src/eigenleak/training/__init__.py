"""Lightning modules that train a cohort. Arrays in, arrays out."""
