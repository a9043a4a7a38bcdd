"""From a cluster's amplitudes to Compton y and the electrons' temperature."""
