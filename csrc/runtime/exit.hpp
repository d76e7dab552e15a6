// Lets the process exit while daemon threads are still at work.
#pragma once

namespace pysmooth {

// Python ends a daemon thread during shutdown by unwinding its stack. If that meets a destructor,
// as it does inside numpy.unique, the C++ runtime aborts the process. After this call such a thread
// waits for the exit instead, which is what Python does by itself from version 3.14.
void park_ended_threads();

}  // namespace pysmooth
