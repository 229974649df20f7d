"""Listen beside other asyncio work: python examples/listen_async.py [SECONDS]"""

import asyncio
import sys

from voicenet_edge import Listener, VoiceNet


async def show_level(listener: Listener) -> None:
    while listener.state != "closed":
        print(f"{listener.state} at {listener.level_db:.0f} dB", flush=True)
        await asyncio.sleep(1)


async def main(seconds: float) -> None:
    async with VoiceNet().listen(seconds=seconds) as listener, asyncio.TaskGroup() as tasks:
        tasks.create_task(show_level(listener))
        async for event in listener:
            if event.event == "final" and event.gender:
                print("heard:", event.gender.label or "not sure")


asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 30))
