"""The rules that hold for every producer: the prompt, the answer and the turns."""
