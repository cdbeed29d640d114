"""The rules that hold for every producer: which prompt is studied, and who said what.

A producer gives runs of model calls. Each call has a request, which often repeats the whole
conversation, and a reply. Only a reply proves who wrote a text: an assistant's message in a
request may be an example, a fixed refusal, or another agent's words.

1. `steps` reads each call: its prompt (`prompts`), and its request and reply as turns and rounds
   (`history`). A turn is one user input. A round is what a model wrote at one go, with the results
   of the tools that it called. Calls with one prompt are one agent's.
2. `agent` picks the agent under study. That is the one whose reply the run returned (`answer`,
   `result`), or the one that the user chose.
3. `turns` walks that agent's calls. Each reply is the agent's own. Whatever else a request brings
   for the first time is context, unless the turn rule credits history to the agent (`authors`).
   `trace_turn` keeps track of what a turn has seen.

Where the record leaves the prompt or the answer in doubt, a rule raises `Unmappable`.
"""
