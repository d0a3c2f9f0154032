keep-going: true
# The default solver takes longer to choose a job than some jobs take to run.
scheduler: greedy
rerun-incomplete: true
# An output's name holds a hash of what it is made from, so a change to a rule outdates nothing.
rerun-triggers: mtime
# The workflow takes its own lock, which ends with the process and so needs no --unlock.
nolock: true
# Outputs appear whole or not at all, so one that an interrupted job left is a finished one.
keep-incomplete: true
