"""The rule language, its concepts, and the gate that every decision passes."""
