"""Read topics of an MQTT broker, plain or Sparkplug B, and publish predictions to it."""
