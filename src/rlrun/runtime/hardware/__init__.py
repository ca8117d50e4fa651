"""A run on the robot: the loop ticks, the watchdog watches it, and the supervisor does the rest.

| What happens                              | Who damps                                     |
|-------------------------------------------|-----------------------------------------------|
| A fault or a stop                         | The loop, which goes on ticking               |
| The same while the loop is stalled        | The watchdog, having killed the loop          |
| The loop raises, dies or stalls for long  | The watchdog                                  |
| A quit signal to any of the three         | The loop, and then the watchdog               |
| The supervisor or the watchdog dies       | The loop, which then exits                    |
| The loop and the watchdog both fail       | The supervisor                                |
| The supervisor stalls, or SIGHUP          | Nobody: the robot carries on, or stands still |
"""
