// The sizes that the parts of krnl_VectorMult share.
package vector_mult_pkg;
  // A beat is one transfer on a memory port.
  localparam int Lanes = 16;
  localparam int BeatBytes = 4 * Lanes;
  // A burst ends at a multiple of this many beats, and so never crosses 4 KiB.
  localparam int BurstBeats = 16;
  // A reader requests this many beats ahead, which hides as many cycles of the memory's latency.
  localparam int QueueBeats = 512;

  typedef logic [Lanes-1:0][31:0] beat_t;
  // An address in beats. Buffers start on a beat.
  typedef logic [63-$clog2(BeatBytes):0] place_t;
  // Counts of beats: in a buffer, in a queue, and from the start of a burst.
  typedef logic [32-$clog2(Lanes):0] count_t;
  typedef logic [$clog2(QueueBeats):0] level_t;
  typedef logic [$clog2(BurstBeats)-1:0] phase_t;
endpackage
