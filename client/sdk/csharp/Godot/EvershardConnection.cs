#if GODOT
#nullable enable

using System;
using System.IO;
using System.Runtime.InteropServices;
using Godot;

namespace Evershard
{
    /// <summary>Owns a client and polls it, before other nodes process.</summary>
    [GlobalClass]
    public partial class EvershardConnection : Node
    {
        private const string GuestsFile = "user://evershard-guests.cfg";

        private Client? _client;

        // Godot loads a game's assembly from memory, so .NET does not know to look beside it.
        static EvershardConnection() => NativeLibrary.SetDllImportResolver(typeof(Client).Assembly, (name, _, _) =>
        {
            var file = OperatingSystem.IsWindows() ? $"{name}.dll" : OperatingSystem.IsMacOS() ? $"lib{name}.dylib" : $"lib{name}.so";
            return name == Native.Library && NativeLibrary.TryLoad(Path.Combine(AppContext.BaseDirectory, file), out var library) ? library : IntPtr.Zero;
        });

        /// <summary>The server's URL, or several joined by commas.</summary>
        [Export]
        public string Url { get; set; } = "http://127.0.0.1:7450";

        /// <summary>Play at once, as a guest whose key is kept in <c>user://</c>. Otherwise call <see cref="Client.PlayAsync"/>.</summary>
        [Export]
        public bool PlayAsGuest { get; set; } = true;

        /// <summary>It lasts until this node is freed.</summary>
        public Client Client => _client ??= new Client(Url, new ClientOptions { Warn = warning => GD.PushWarning(warning) });

        /// <inheritdoc/>
        public override void _Ready()
        {
            (ProcessPriority, ProcessMode) = (-100, ProcessModeEnum.Always);
            if (PlayAsGuest)
            {
                SignIn();
            }
        }

        /// <inheritdoc/>
        public override void _Process(double delta) => Client.Poll();

        /// <inheritdoc/>
        protected override void Dispose(bool disposing)
        {
            if (disposing)
            {
                _client?.Dispose();
            }
            base.Dispose(disposing);
        }

        /// <summary>Godot logs what it throws.</summary>
        private async void SignIn()
        {
            using var guests = new ConfigFile();
            guests.Load(GuestsFile);
            try
            {
                await Client.PlayAsGuestAsync(guests.GetValue("guests", Url, "").AsString(), key =>
                {
                    guests.SetValue("guests", Url, key);
                    guests.Save(GuestsFile);
                });
            }
            catch (OperationCanceledException)
            {
                // It was freed meanwhile.
            }
        }
    }
}
#endif
