keep-going: true
# The default solver takes longer to choose a job than some jobs take to run.
scheduler: greedy
rerun-incomplete: true
# The workflow takes its own lock, which ends with the process and so needs no --unlock.
nolock: true
