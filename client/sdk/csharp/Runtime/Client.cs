#nullable enable

using System;
using System.Threading;
using System.Threading.Tasks;

namespace Evershard
{
    /// <summary>
    /// One player's connection to an Evershard server. Use it from one thread, and call
    /// <see cref="Poll"/> once a frame: tasks end and events are raised only there. The connection
    /// itself is kept going by the native library, also while the game stands still.
    /// </summary>
    public sealed partial class Client : IDisposable
    {
        private readonly ClientOptions _options;
        private readonly PendingRequests _pending;
        private ulong _handle;
        private bool _isPolling;

        /// <summary>A client that has no connection yet.</summary>
        /// <param name="url">The server's, such as <c>http://127.0.0.1:7450</c>, or several joined by commas.</param>
        /// <param name="options">Null for the defaults.</param>
        public Client(string url, ClientOptions? options = null)
        {
            _options = options ?? new ClientOptions();
            var native = new Native.Options
            {
                NoResume = Convert.ToByte(!_options.Resume),
                NoPrediction = Convert.ToByte(!_options.Predict),
                EventCapacity = Convert.ToUInt32(_options.EventCapacity),
            };
            try
            {
                Native.Check(Native.evershard_create(Native.Utf8(Native.Version), Native.Utf8(url), native, out _handle));
            }
            catch (DllNotFoundException error)
            {
                var message = $"The native library {Native.Library} was not found. The README.md of the Evershard client says how to build it.";
                throw new EvershardException(Status.WrongVersion, message, 0, error);
            }
            _pending = new PendingRequests(_options);
        }

        /// <summary>Hangs up a client that was left behind, as by a domain reload.</summary>
        ~Client() => Free();

        private delegate Status Request(ulong client, out ulong request);

        /// <summary>Whether <see cref="Dispose"/> was called.</summary>
        public bool IsDisposed => _handle == 0;

        internal Lockstep? Lockstep { get; set; }

        internal ulong Handle => IsDisposed ? throw new ObjectDisposedException(nameof(Client)) : _handle;

        /// <summary>
        /// Brings the entities up to date, and then raises events and ends tasks, in the order in which
        /// things happened. If a handler throws, the rest follows at the next poll.
        /// </summary>
        public void Poll()
        {
            if (_isPolling)
            {
                throw new InvalidOperationException("Poll was called from one of its own events, or from the code after an await");
            }
            _isPolling = true;
            try
            {
                _pending.BeginPoll(Handle);
                Native.Check(Native.evershard_poll(Handle, out var frame));
                Apply(frame);
                SendWrites();
                RaiseNotices();
                _pending.EndPoll();
            }
            finally
            {
                _isPolling = false;
            }
        }

        /// <summary>Ends once <paramref name="condition"/> holds. It is tried now, and at the end of each poll.</summary>
        public Task WaitUntilAsync(Func<bool> condition, CancellationToken cancellation = default)
        {
            _ = Handle;
            if (condition())
            {
                return Task.CompletedTask;
            }
            var pending = new PendingRequest<bool>(_ => true) { Cancellation = cancellation };
            _pending.AddWait(condition, pending);
            return pending.Task;
        }

        /// <summary>Polls until a task has ended, and throws what it threw. It is for a program without frames.</summary>
        public void PollUntil(Task task)
        {
            while (!task.IsCompleted)
            {
                Thread.Sleep(5);
                Poll();
            }
            task.GetAwaiter().GetResult();
        }

        /// <summary>Hangs up, and cancels open tasks. Without <see cref="LogOutAsync"/>, the character stays for the grace period.</summary>
        public void Dispose()
        {
            Free();
            IsPlaying = false;
            while (_notices.TryDequeue(out var notice))
            {
                notice.Request?.End(notice.Failure);
            }
            _pending.Dispose();
            GC.SuppressFinalize(this);
        }

        private void Free()
        {
            if (!IsDisposed)
            {
                _ = Native.evershard_free(_handle);
                _handle = 0;
            }
        }

        private Task<bool> Start(Request start, CancellationToken cancellation) => Start(start, _ => true, cancellation);

        private Task<T> Start<T>(Request start, Func<Answer, T> read, CancellationToken cancellation)
        {
            var pending = new PendingRequest<T>(read) { Cancellation = cancellation };
            try
            {
                cancellation.ThrowIfCancellationRequested();
                Native.Check(start(Handle, out var request));
                _pending.Add(request, pending);
            }
            catch (Exception error) when (error is EvershardException or OperationCanceledException)
            {
                pending.End(error);
            }
            return pending.Task;
        }
    }
}
