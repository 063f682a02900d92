package checkpoint_test

const roleVariable = "BELAY_TEST_CHECKPOINT_ROLE"

func playRole(string) {}
